format_sources = \
	tools/formats/format.c tools/formats/format.h \
	tools/formats/findings.c tools/formats/findings.h \
	tools/formats/folded.c \
	tools/formats/gzip.c \
	tools/formats/html.c \
	tools/formats/outline.c tools/formats/outline.h \
	tools/formats/perfetto.c \
	tools/formats/pprof.c tools/formats/pprof.h \
	tools/formats/protobuf.c tools/formats/protobuf.h \
	tools/formats/tagging.c tools/formats/tagging.h \
	tools/formats/verdict_text.c tools/formats/verdict_text.h
tools_memgc_SOURCES += $(format_sources)
tools_memgc_LDADD += $(ZLIB_LIBS)

page_files = \
	tools/formats/page/index.html \
	tools/formats/page/charts.css tools/formats/page/findings.css \
	tools/formats/page/layout.css tools/formats/page/theme.css \
	tools/formats/page/brush.js tools/formats/page/calltree.js tools/formats/page/command.js \
	tools/formats/page/controls.js tools/formats/page/dom.js tools/formats/page/findings.js \
	tools/formats/page/flame.js tools/formats/page/format.js tools/formats/page/live.js \
	tools/formats/page/main.js tools/formats/page/matches.js tools/formats/page/place.js \
	tools/formats/page/profile.js tools/formats/page/search.js tools/formats/page/sites.js \
	tools/formats/page/state.js tools/formats/page/summary.js \
	tools/formats/page/timeline.js

EXTRA_DIST += tools/formats/embed.awk $(page_files) .eslintrc.json tsconfig.json
BUILT_SOURCES += tools/formats/page.inc
CLEANFILES += tools/formats/page.inc

tools/formats/html.$(OBJEXT): tools/formats/page.inc
tools/formats/page.inc: tools/formats/embed.awk $(page_files)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(AWK) -f $(srcdir)/tools/formats/embed.awk \
		$(srcdir)/tools/formats/page/index.html >$@.new && mv $@.new $@
