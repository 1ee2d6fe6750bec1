EXTRA_DIST += runtime/record/adapter.h
