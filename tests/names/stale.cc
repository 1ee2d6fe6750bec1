// Shrinks vectors of pointers and deletes nothing. holders.sh knows the figures.
#include <fcntl.h>
#include <thread>
#include <unistd.h>
#include <vector>

struct Body {
    char text[1000];
};

std::vector<Body *> large, small;
Body *a_long_name_of_the_first_of_three_that_share_one_block,
    *a_long_name_of_the_second_of_three_that_share_one_block,
    *a_long_name_of_the_third_of_three_that_share_one_block;

static void fill(std::vector<Body *> &bodies, size_t count, size_t kept)
{
    bodies.reserve(count);
    while (bodies.size() < count)
        bodies.push_back(new Body());
    bodies.resize(kept);
}

int main()
{
    std::thread([] {
        fill(large, 1000, 10);
        fill(small, 4, 1);
        a_long_name_of_the_first_of_three_that_share_one_block =
            a_long_name_of_the_second_of_three_that_share_one_block =
                a_long_name_of_the_third_of_three_that_share_one_block = new Body();
    }).join();
    creat("ready", 0600);
    pause();
}
