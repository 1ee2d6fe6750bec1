tools_memgc_SOURCES += \
	tools/export/cells.c tools/export/cells.h \
	tools/export/command.c \
	tools/export/export.c tools/export/export.h \
	tools/export/folded.c \
	tools/export/gzip.c tools/export/gzip.h \
	tools/export/history.c tools/export/history.h \
	tools/export/html.c \
	tools/export/outline.c tools/export/outline.h \
	tools/export/perfetto.c \
	tools/export/pprof.c \
	tools/export/protobuf.c tools/export/protobuf.h \
	tools/export/timeline.c tools/export/timeline.h
tools_memgc_LDADD += $(ZLIB_LIBS)

page_files = \
	tools/export/page/index.html \
	tools/export/page/charts.css tools/export/page/layout.css tools/export/page/theme.css \
	tools/export/page/brush.js tools/export/page/calltree.js tools/export/page/dom.js \
	tools/export/page/flame.js tools/export/page/format.js tools/export/page/main.js \
	tools/export/page/profile.js tools/export/page/search.js tools/export/page/sites.js \
	tools/export/page/summary.js tools/export/page/timeline.js

EXTRA_DIST += tools/export/embed.awk $(page_files) .eslintrc.json tsconfig.json
BUILT_SOURCES += tools/export/page.inc
CLEANFILES += tools/export/page.inc

tools/export/html.$(OBJEXT): tools/export/page.inc
tools/export/page.inc: tools/export/embed.awk $(page_files)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(AWK) -f $(srcdir)/tools/export/embed.awk \
		$(srcdir)/tools/export/page/index.html >$@.new && mv $@.new $@
