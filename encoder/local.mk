# This has the channel, the trace library and the base layer in it.
noinst_LTLIBRARIES += encoder/libencoder.la
encoder_libencoder_la_SOURCES = \
	encoder/encoder.c encoder/encoder.h \
	encoder/mapping_table.c encoder/mapping_table.h encoder/range_set.c encoder/range_set.h \
	encoder/output_file.c encoder/output_file.h \
	encoder/places.c encoder/places.h \
	encoder/recording.c encoder/recording.h
encoder_libencoder_la_LIBADD = channel/libchannel.la trace/libcodec.la
