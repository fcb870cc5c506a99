// A coroutine, which the compiler splits into several functions of one name.
#include <coroutine>

struct Task {
    struct promise_type {
        Task get_return_object()
        {
            return {std::coroutine_handle<promise_type>::from_promise(*this)};
        }
        std::suspend_always initial_suspend()
        {
            return {};
        }
        std::suspend_always final_suspend() noexcept
        {
            return {};
        }
        void return_void()
        {
        }
        void unhandled_exception()
        {
        }
    };
    std::coroutine_handle<promise_type> handle;
};

static volatile int total;

Task add(int amount)
{
    total = total + amount;
    co_return;
}

int main()
{
    Task task = add(12);
    task.handle.resume();
    task.handle.destroy();
    return total != 12;
}
