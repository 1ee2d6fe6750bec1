#include "tools/recorder/notices.h"

#include "base/hash.h"
#include "encoder/recording.h"
#include "tools/support/message.h"

#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct word_table given;

/* The caller holds the lock. */
static bool is_first_time(const char *text)
{
    uint64_t key = hash_bytes(text, strlen(text)) | 1;
    if (word_table_find(&given, key))
        return false;
    word_table_put(&given, key, 0);
    return true;
}

void notice(const char *text)
{
    pthread_mutex_lock(&lock);
    if (is_first_time(text))
        cli_warning("%s", text);
    pthread_mutex_unlock(&lock);
}

void notice_failure(int error, const char *consequence)
{
    pthread_mutex_lock(&lock);
    const char *cause = memgc_recording_strerror(error);
    if (is_first_time(cause))
        cli_warning("%s: %s", consequence, cause);
    pthread_mutex_unlock(&lock);
}

bool notice_was_given(void)
{
    pthread_mutex_lock(&lock);
    bool any = given.count > 0;
    pthread_mutex_unlock(&lock);
    return any;
}
