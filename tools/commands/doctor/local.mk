noinst_LTLIBRARIES += tools/commands/doctor/libchecks.la
tools_commands_doctor_libchecks_la_SOURCES = \
	tools/commands/doctor/system.c \
	tools/commands/doctor/diagnosis.c

tools_memgc_SOURCES += tools/commands/doctor/doctor.c \
	tools/commands/doctor/program.c tools/commands/doctor/checks.h
tools_memgc_LDADD += tools/commands/doctor/libchecks.la
