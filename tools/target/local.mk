# tools/symbols reads procfs too, and links this in.
noinst_LTLIBRARIES += tools/target/libproc.la
tools_target_libproc_la_SOURCES = tools/target/proc.c tools/target/proc.h

tools_memgc_SOURCES += \
	tools/target/backtrace.c tools/target/backtrace.h \
	tools/target/call_remainder.c tools/target/call_remainder.h \
	tools/target/code_edit.c tools/target/code_edit.h \
	tools/target/core_file.c tools/target/core_file.h \
	tools/target/core_gaps.c tools/target/core_gaps.h \
	tools/target/core_target.c tools/target/core_target.h \
	tools/target/core_writer.c tools/target/core_writer.h \
	tools/target/descriptor.c tools/target/descriptor.h \
	tools/target/exits.c tools/target/exits.h \
	tools/target/forked_copy.c tools/target/forked_copy.h \
	tools/target/headroom.c tools/target/headroom.h \
	tools/target/kernel_pointers.c tools/target/kernel_pointers.h \
	tools/target/live_memory.c tools/target/live_memory.h \
	tools/target/live_target.c tools/target/live_target.h \
	tools/target/machine.h \
	tools/target/mapped_files.c tools/target/mapped_files.h \
	tools/target/memory_files.c tools/target/memory_files.h \
	tools/target/modules.c tools/target/modules.h \
	tools/target/page_kinds.c tools/target/page_kinds.h \
	tools/target/process_tree.c tools/target/process_tree.h \
	tools/target/remote_call.c tools/target/remote_call.h \
	tools/target/resident_pages.c tools/target/resident_pages.h \
	tools/target/resumption.c tools/target/resumption.h \
	tools/target/safe_point.c tools/target/safe_point.h \
	tools/target/seccomp.c tools/target/seccomp.h \
	tools/target/shared_memory.c tools/target/shared_memory.h \
	tools/target/snapshot_way.c tools/target/snapshot_way.h \
	tools/target/stop_all_threads.c tools/target/stop_all_threads.h \
	tools/target/stub.c tools/target/stub.h \
	tools/target/target.c tools/target/target.h \
	tools/target/thread.c tools/target/thread.h \
	tools/target/thread_activity.c tools/target/thread_activity.h \
	tools/target/thread_reaper.c tools/target/thread_reaper.h \
	tools/target/thread_stack.c tools/target/thread_stack.h \
	tools/target/tracee.c tools/target/tracee.h \
	tools/target/transfer_calls.c tools/target/transfer_calls.h \
	tools/target/unfinishable_calls.c tools/target/unfinishable_calls.h \
	tools/target/unseen_heaps.c tools/target/unseen_heaps.h
if X86_64
tools_memgc_SOURCES += tools/target/machine_x86_64.c tools/target/stub_x86_64.S
else
tools_memgc_SOURCES += tools/target/machine_none.c
endif
