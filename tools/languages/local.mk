noinst_LTLIBRARIES += tools/languages/liblanguages.la
tools_languages_liblanguages_la_SOURCES = \
	tools/languages/language.c tools/languages/language.h tools/languages/languages.def \
	tools/languages/frame_role.c tools/languages/frame_role.h tools/languages/wrapper_name.c \
	tools/languages/installed.c tools/languages/installed.h \
	tools/languages/c.c \
	tools/languages/cxx.c \
	tools/languages/go.c \
	tools/languages/java.c \
	tools/languages/node.c \
	tools/languages/ocaml.c \
	tools/languages/php.c \
	tools/languages/python.c \
	tools/languages/ruby.c \
	tools/languages/rust.c
tools_memgc_LDADD += tools/languages/liblanguages.la
