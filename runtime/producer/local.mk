# Whatever links this adds the channel and the unwinder.
noinst_LTLIBRARIES += runtime/producer/libproducer.la
runtime_producer_libproducer_la_SOURCES = runtime/producer/producer.h \
	runtime/producer/interpreter.h runtime/producer/stack_merge.c \
	runtime/producer/labels.c runtime/producer/labels.h \
	runtime/producer/mapping_messages.c runtime/producer/mapping_messages.h \
	runtime/producer/module_numbers.c runtime/producer/module_numbers.h \
	runtime/producer/process_state.c runtime/producer/process_state.h \
	runtime/producer/sample_messages.c \
	runtime/producer/sink_calls.c runtime/producer/sink_calls.h \
	runtime/producer/stack_writer.c runtime/producer/stack_writer.h
