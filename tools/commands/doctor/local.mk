noinst_LTLIBRARIES += tools/commands/doctor/libmachine.la
tools_commands_doctor_libmachine_la_SOURCES = \
	tools/commands/doctor/machine.c \
	tools/commands/doctor/verdict.c

tools_memgc_SOURCES += tools/commands/doctor/doctor.c \
	tools/commands/doctor/program.c tools/commands/doctor/checks.h
tools_memgc_LDADD += tools/commands/doctor/libmachine.la
