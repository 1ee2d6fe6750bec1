/* Both ends are the same executable, so structures travel as they are, each followed by its
 * strings. */
#include "tools/paths/findings.h"

#include <string.h>

struct finding_head {
    uint64_t kind, subject;
};

static void put_text(FILE *out, const char *text)
{
    uint16_t bytes = text ? strnlen(text, FINDING_TEXT_BYTES - 1) : 0;
    while (bytes > 0 && (text[bytes] & 0xc0) == 0x80)
        bytes--; /* not in the middle of a character */
    fwrite(&bytes, sizeof bytes, 1, out);
    if (bytes > 0)
        fwrite(text, 1, bytes, out);
}

void findings_put(FILE *out, const struct search_finding *finding)
{
    fwrite(&(struct finding_head){finding->kind, finding->subject}, sizeof(struct finding_head), 1,
           out);
    put_text(out, finding->text);
    if (finding->kind == FINDING_TALLY) {
        fwrite(&finding->tally, sizeof finding->tally, 1, out);
        put_text(out, finding->tally.name);
        put_text(out, finding->tally.remark);
    }
}

/* Leaves `text` as it is if the next is empty. */
static bool get_text(FILE *in, char text[static FINDING_TEXT_BYTES])
{
    uint16_t bytes;
    if (fread(&bytes, sizeof bytes, 1, in) != 1 || bytes >= FINDING_TEXT_BYTES ||
        fread(text, 1, bytes, in) != bytes)
        return false;
    if (bytes > 0)
        text[bytes] = '\0';
    return true;
}

bool findings_get(FILE *in, struct search_finding *finding, struct finding_texts *texts)
{
    struct finding_head head;
    if (fread(&head, sizeof head, 1, in) != 1 || !get_text(in, texts->text))
        return false;
    *finding = (struct search_finding){head.kind, head.subject, .text = texts->text};
    if (finding->kind != FINDING_TALLY)
        return true;
    if (fread(&finding->tally, sizeof finding->tally, 1, in) != 1)
        return false;
    finding->tally.name = texts->name;
    finding->tally.remark = texts->remark;
    texts->name[0] = texts->remark[0] = '\0';
    return get_text(in, texts->name) && get_text(in, texts->remark);
}
