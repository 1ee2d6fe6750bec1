noinst_LTLIBRARIES += tools/doctor/libmachine.la
tools_doctor_libmachine_la_SOURCES = \
	tools/doctor/machine.c tools/doctor/machine.h \
	tools/doctor/verdict.c tools/doctor/verdict.h

tools_memgc_SOURCES += tools/doctor/doctor_command.c tools/doctor/program.c tools/doctor/program.h
tools_memgc_LDADD += tools/doctor/libmachine.la
