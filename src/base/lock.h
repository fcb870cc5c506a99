// Holds a mutex until the end of the scope.
#pragma once

#include <pthread.h>

static inline pthread_mutex_t *lock_hold(pthread_mutex_t *lock)
{
    pthread_mutex_lock(lock);
    return lock;
}

static inline void lock_release(pthread_mutex_t **lock)
{
    pthread_mutex_unlock(*lock);
}

#define HOLD_LOCK(lock)                                                                            \
    __attribute__((cleanup(lock_release), unused)) pthread_mutex_t *held_ = lock_hold(lock)
