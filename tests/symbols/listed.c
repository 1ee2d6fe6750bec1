/* Prints its pid and the address of some generated x86-64 code. When its input ends, it allocates
 * 80,000 bytes under that code. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static void *volatile kept;

static void allocate(void)
{
    kept = malloc(80000);
}

int main(void)
{
    /* push %rbp; mov %rsp,%rbp; call *%rdi; pop %rbp; ret */
    static const unsigned char code[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3};
    void *page = mmap(NULL, sizeof code, PROT_READ | PROT_WRITE | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED)
        return 1;
    memcpy(page, code, sizeof code);
    printf("%d %p\n", getpid(), page);
    fflush(stdout);
    getchar();
    ((void (*)(void (*)(void)))page)(allocate);
    return 0;
}
