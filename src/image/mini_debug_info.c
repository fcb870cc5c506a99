#include "image/mini_debug_info.h"

#include <lzma.h>

enum { CHUNK_BYTES = 1 << 16 };

struct error *mini_debug_info_unpack(const void *bytes, size_t size, struct strbuf *contents)
{
    __attribute__((cleanup(lzma_end))) lzma_stream stream = LZMA_STREAM_INIT;
    lzma_ret status = lzma_stream_decoder(&stream, MINI_DEBUG_INFO_MAX_BYTES, 0);
    stream.next_in = bytes;
    stream.avail_in = size;
    while (status == LZMA_OK) {
        uint8_t chunk[CHUNK_BYTES];
        stream.next_out = chunk;
        stream.avail_out = sizeof chunk;
        status = lzma_code(&stream, LZMA_FINISH);
        if (stream.total_out > MINI_DEBUG_INFO_MAX_BYTES)
            status = LZMA_MEMLIMIT_ERROR;
        else
            strbuf_add_bytes(contents, chunk, sizeof chunk - stream.avail_out);
    }
    switch (status) {
    case LZMA_STREAM_END:
        return NULL;
    case LZMA_MEMLIMIT_ERROR:
    case LZMA_MEM_ERROR:
        return error_new("takes more than the limit of %d MiB to unpack",
                         MINI_DEBUG_INFO_MAX_BYTES >> 20);
    case LZMA_FORMAT_ERROR:
        return error_new("is not compressed with xz");
    case LZMA_OPTIONS_ERROR:
        return error_new("uses a feature of xz that this liblzma lacks");
    case LZMA_BUF_ERROR:
        return error_new("is cut short");
    default:
        return error_new("is corrupt");
    }
}
