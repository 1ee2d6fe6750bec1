/* A library whose constructor waits for another thread of the program. */
void await_worker(void);

__attribute__((constructor)) static void start(void)
{
    await_worker();
}
