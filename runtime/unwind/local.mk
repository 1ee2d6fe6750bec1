noinst_LTLIBRARIES += runtime/libunwinder.la
runtime_libunwinder_la_SOURCES = \
	runtime/unwind/aarch64.h runtime/unwind/apply.c runtime/unwind/cache.c \
	runtime/unwind/cache.h runtime/unwind/cursor.h runtime/unwind/frame.h runtime/unwind/row.c \
	runtime/unwind/row.h runtime/unwind/spare_stack.c runtime/unwind/spare_stack.h \
	runtime/unwind/stack_bounds.c runtime/unwind/stack_bounds.h runtime/unwind/tables.c \
	runtime/unwind/tables.h runtime/unwind/unwind.c runtime/unwind/unwind.h \
	runtime/unwind/x86_64.h
runtime_libunwinder_la_LIBADD = runtime/libloader.la
