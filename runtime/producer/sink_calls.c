#include "runtime/producer/sink_calls.h"

#include <errno.h>

enum { NOTICE_BYTES = 1024 };

/* Those that this process has made itself. */
static _Atomic uint64_t own_path_requests;

static void send_subject(enum message_kind kind, uint64_t subject)
{
    memgc_draft_send_text(&(struct draft){0}, kind, subject, NULL, 0);
}

void memgc_producer_notice(const char *text)
{
    memgc_draft_send_text(&(struct draft){0}, MESSAGE_NOTICE, 0, text, NOTICE_BYTES);
}

void memgc_producer_fact(const char *key, uint64_t number, const char *text)
{
    struct draft draft = {0};
    struct text_message *message = memgc_draft_begin(
        &draft, MESSAGE_FACT, sizeof *message + MESSAGE_NAME_BYTES + NOTICE_BYTES);
    if (!message)
        return;
    message->subject = number;
    char *after_key = memgc_draft_text(message->text, key, MESSAGE_NAME_BYTES);
    memgc_draft_send(&draft, memgc_draft_text(after_key, text, NOTICE_BYTES));
}

static void promote(sink_token token)
{
    if (token)
        send_subject(MESSAGE_PROMOTION, token);
}

static void release(sink_token token)
{
    if (token)
        send_subject(MESSAGE_RELEASE, token);
}

static void report_pause(const struct sink_pause *pause)
{
    struct draft draft = {0};
    struct pause_message *message =
        memgc_draft_begin(&draft, MESSAGE_PAUSE, sizeof *message + MESSAGE_NAME_BYTES);
    if (!message)
        return;
    message->start_ns = process_reader_time_ns(pause->start_ns);
    message->duration_ns = pause->duration_ns;
    message->promoted_words = pause->promoted_words;
    message->kind = pause->kind;
    memgc_draft_send(&draft, memgc_draft_text(message->cause, pause->cause, MESSAGE_NAME_BYTES));
}

static void report_usage(const struct sink_usage *usage)
{
    struct draft draft = {0};
    struct usage_message *message = memgc_draft_begin(&draft, MESSAGE_USAGE, sizeof *message);
    if (!message)
        return;
    message->owner = (uintptr_t)usage->owner;
    message->held_bytes = usage->held_bytes;
    message->free_bytes = usage->free_bytes;
    memgc_draft_send(&draft, message + 1);
}

static uint64_t path_requests(void)
{
    /* A process that records itself has no other time to look for requests. */
    memgc_process_service_reader();
    return own_path_requests + (memgc_process.trace ? memgc_process.channel->path_requests : 0);
}

int memgc_sink_request_paths(void)
{
    if (!process_is_sending())
        return -ENOTCONN;
    own_path_requests++;
    memgc_process_notify_sources();
    return 0;
}

static void begin_paths(const void *owner)
{
    send_subject(MESSAGE_PATHS_BEGIN, (uintptr_t)owner);
}

static void report_path(sink_token token, const char *path)
{
    if (path)
        memgc_draft_send_text(&(struct draft){0}, MESSAGE_PATH, token, path, SINK_PATH_BYTES);
    else
        send_subject(MESSAGE_UNREACHABLE, token);
}

static void end_paths(const void *owner)
{
    send_subject(MESSAGE_PATHS_END, (uintptr_t)owner);
}

const struct sink memgc_sink = {
    .size = sizeof(struct sink),
    .rate = memgc_process_rate,
    .watch_rate = memgc_process_watch_rate,
    .allocate = memgc_samples_allocate,
    .promote = promote,
    .release = release,
    .collecting = memgc_samples_collecting,
    .pause = report_pause,
    .usage = report_usage,
    .path_requests = path_requests,
    .paths_begin = begin_paths,
    .path = report_path,
    .paths_end = end_paths,
};
