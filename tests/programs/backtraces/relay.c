// Builds of this with different FRAME_BYTES have the same addresses, and different unwind rules.
#ifndef FRAME_BYTES
#define FRAME_BYTES 256
#endif

long relay(long (*callback)(long));

long relay(long (*callback)(long))
{
    volatile char frame[FRAME_BYTES];
    frame[0] = 0;
    return callback(FRAME_BYTES) + frame[0];
}
