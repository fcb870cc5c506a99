// LTTng-UST's read lock, by the inline functions of its own header. They find the thread's reader
// through a variable in another library, whose address takes a call of __tls_get_addr() each time.
// Here each thread asks once.
//
// This must come before any other header of LTTng's.
#pragma once

#include <urcu/tls-compat.h>

static __thread
    __attribute__((tls_model("initial-exec"))) struct lttng_ust_urcu_reader **rcu_reader_place;

#pragma push_macro("URCU_TLS")
#undef URCU_TLS
#define URCU_TLS(name) (*rcu_reader_place)
#include <lttng/urcu/static/urcu-ust.h>
#pragma pop_macro("URCU_TLS")

static inline void rcu_lock(void)
{
    if (__builtin_expect(!rcu_reader_place, 0))
        rcu_reader_place = &URCU_TLS(lttng_ust_urcu_reader);
    // The lock would do this too, but the static analyzer can't see that it sets the variable.
    while (__builtin_expect(!*rcu_reader_place, 0))
        lttng_ust_urcu_register();
    _lttng_ust_urcu_read_lock();
}

static inline void rcu_unlock(void)
{
    _lttng_ust_urcu_read_unlock();
}
