// Long names, and durations from nanoseconds to 300 ms. It then waits to be interrupted.
#include <unistd.h>

__attribute__((noipa)) void handle_a_request_with_a_name_that_fits_no_line_the_first(int kind,
                                                                                     int us)
{
    if (us)
        usleep((useconds_t)(us * kind));
}

__attribute__((noipa)) int handle_a_request_with_a_name_that_fits_no_line_the_second(int kind,
                                                                                     int us)
{
    return kind + us;
}

int main(void)
{
    handle_a_request_with_a_name_that_fits_no_line_the_second(2, 0);
    for (int i = 0; i <= 1000; i++)
        handle_a_request_with_a_name_that_fits_no_line_the_first(1, i < 1000 ? 0 : 300000);
    pause();
}
