/* Java. The launcher opens the JVM as it runs, so the launcher's library is a sign too. */
#include "tools/languages/language.h"

static const struct unseen_heap heaps[] = {
    {.name = "the JVM's heap",
     .advice = "for Java objects, use 'jcmd PID GC.class_histogram' or Java Flight Recorder",
     .symbols = {"JNI_CreateJavaVM", "JLI_Launch"}},
    {0},
};

const struct language java_language = {.name = "Java", .unseen_heaps = heaps};
