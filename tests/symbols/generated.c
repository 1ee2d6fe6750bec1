/* Allocates from x86-64 code that is in no module: with a frame pointer, and then with wild ones.
 */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

typedef void *caller(size_t bytes, void *(*allocate)(size_t), uintptr_t frame_pointer);

static caller *generate(const char *code)
{
    void *page =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return (caller *)memcpy(page, code, strlen(code) + 1);
}

int main(void)
{
    /* push %rbp; mov %rsp or %rdx, %rbp; call *%rsi; pop %rbp; ret */
    caller *sound = generate("\x55\x48\x89\xe5\xff\xd6\x5d\xc3");
    caller *wild = generate("\x55\x48\x89\xd5\xff\xd6\x5d\xc3");
    free(sound(8000, malloc, 0));

    static char data;
    uintptr_t into_data[] = {0, (uintptr_t)&data}, loop[2] = {(uintptr_t)loop, (uintptr_t)loop};
    const uintptr_t pointers[] = {
        0, 8, UINTPTR_MAX - 7, (uintptr_t)into_data, (uintptr_t)loop, (uintptr_t)loop + (1 << 19)};
    for (size_t i = 0; i < sizeof pointers / sizeof *pointers; i++)
        free(wild(800, malloc, pointers[i]));
    return 0;
}
