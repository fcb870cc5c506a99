// What a shim that is made by hand does around a call: two lines to a file.
#include <spdlog/sinks/basic_file_sink.h>
#include <spdlog/spdlog.h>

extern "C" long library_work(long a, long b);

extern "C" void with_spdlog(long count)
{
    auto log = spdlog::basic_logger_mt("calls", "spdlog.txt", true);
    for (long i = 0; i < count; i++) {
        log->info("work_entry a={} b={}", i, 7);
        long result = library_work(i, 7);
        log->info("work_return retval={}", result);
    }
}
