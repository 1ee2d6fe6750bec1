// bank [SECONDS]
//
// An ordinary C++ service, which knows nothing of memgc. docs/finding-a-leak.md finds its two
// leaks.
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <map>
#include <string>
#include <thread>
#include <vector>

struct Entry {
    long amount;
    std::string memo;
};

struct Account {
    long balance = 0;
    std::vector<Entry> statement;
};

class Bank
{
  public:
    void load_rates()
    {
        for (int day = 0; day < 6000; day++)
            rates[day].assign(1000, 1.0);
    }

    void deposit(int customer, long amount)
    {
        Account &account = accounts[customer];
        account.balance += amount;
        account.statement.push_back({amount, std::string(1000, 'm')});
    }

  private:
    std::map<int, std::vector<double>> rates;
    std::map<int, Account> accounts;
};

__attribute__((noinline)) static bool is_authorised(const std::string &request)
{
    char *token = strdup(request.c_str());
    if (std::strchr(token, '!'))
        return false; // NOLINT(clang-analyzer-unix.Malloc): this is one of the leaks
    std::free(token);
    return true;
}

int main(int argc, char **argv)
{
    using clock = std::chrono::steady_clock;
    auto end = clock::now() + std::chrono::seconds(argc > 1 ? std::atoi(argv[1]) : 60);
    Bank bank;
    bank.load_rates();
    for (int i = 0; clock::now() < end; i++) {
        if (is_authorised(std::string(2000, i % 7 ? '.' : '!')))
            bank.deposit(i % 100, i);
        if (i % 10 == 0)
            std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
}
