# Whatever links this adds the channel and the unwinder.
noinst_LTLIBRARIES += runtime/producer/libproducer.la
runtime_producer_libproducer_la_SOURCES = runtime/producer/adapter.h \
	runtime/producer/interpreter.h runtime/producer/weave.c \
	runtime/producer/labels.c runtime/producer/labels.h \
	runtime/producer/mappings.c runtime/producer/mappings.h \
	runtime/producer/modules.c runtime/producer/modules.h \
	runtime/producer/process.c runtime/producer/process.h \
	runtime/producer/samples.c \
	runtime/producer/sink_calls.c runtime/producer/sink_calls.h \
	runtime/producer/stacks.c runtime/producer/stacks.h
