// A service that handles each request in a thread, and has a cache of the last 80 sessions.
#include <deque>
#include <future>
#include <iostream>
#include <memory>
#include <string>

struct Session {
    std::string text;
    std::shared_ptr<Session> self;
};

static std::deque<std::shared_ptr<Session>> recent;

// The session holds itself, so it is never destroyed.
[[gnu::noinline]] static void planted(const std::string &text)
{
    auto session = std::make_shared<Session>();
    session->text = text;
    session->self = session;
}

static void serve(const std::string &kind, const std::string &text)
{
    recent.push_back(std::make_shared<Session>(Session{text, nullptr}));
    if (recent.size() > 80)
        recent.pop_front();
    if (kind == "leaks")
        planted(text);
}

int main()
{
    std::ios::sync_with_stdio(false);
    for (std::string kind, count, text; std::cin >> kind >> count >> text;)
        std::async(std::launch::async, serve, kind, text).get();
}
