# Both ends of a channel. Whatever links this adds the unwinder.
noinst_LTLIBRARIES += runtime/host/libhost.la
runtime_host_libhost_la_SOURCES = runtime/host/host.h runtime/host/self_recording.c \
	runtime/host/warning.c
runtime_host_libhost_la_LIBADD = runtime/producer/libproducer.la encoder/libencoder.la
