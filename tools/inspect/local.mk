tools_memgc_SOURCES += \
	tools/inspect/attachment.c tools/inspect/attachment.h \
	tools/inspect/injection.c tools/inspect/injection.h \
	tools/inspect/refusal.c tools/inspect/refusal.h \
	tools/inspect/seccomp.c tools/inspect/seccomp.h \
	tools/inspect/call.c tools/inspect/call.h \
	tools/inspect/image.c tools/inspect/image.h \
	tools/inspect/machine.h \
	tools/inspect/moment.c tools/inspect/moment.h \
	tools/inspect/proc.c tools/inspect/proc.h \
	tools/inspect/thread.c tools/inspect/thread.h
if X86_64
tools_memgc_SOURCES += tools/inspect/machine_x86_64.c tools/inspect/stub_x86_64.S
else
tools_memgc_SOURCES += tools/inspect/machine_none.c
endif
include tools/inspect/names/local.mk
