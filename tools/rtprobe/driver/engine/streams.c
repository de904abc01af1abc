#include "driver/engine/streams.h"

#include <string.h>

#define FRAME_HEADER_BYTES 8

enum log_field {
    LOG_TIME,
    LOG_STREAM,
    LOG_TAG,
    LOG_TEXT
};

/* Each decoding function below returns how many bytes it consumed. */

static size_t step_docker(struct stream_decoder *decoder, const char *bytes, size_t length)
{
    size_t used = 1;

    if (decoder->position == FRAME_HEADER_BYTES) {
        used = length < decoder->left ? length : decoder->left;
        decoder->emit(decoder->context, decoder->is_stdout, bytes, used);
        decoder->left -= (uint32_t)used;
    } else if (decoder->position++ == 0) {
        decoder->is_stdout = *bytes == 1;
    } else {
        decoder->left = decoder->left << 8 | (unsigned char)*bytes;
    }
    if (decoder->position == FRAME_HEADER_BYTES && decoder->left == 0)
        decoder->position = 0;
    return used;
}

static size_t step_cri_log(struct stream_decoder *decoder, const char *bytes, size_t length)
{
    if (decoder->position != LOG_TEXT) {
        if (*bytes == ' ')
            decoder->position++;
        else if (decoder->position == LOG_STREAM)
            decoder->is_stdout = *bytes == 't'; /* only "stdout" ends with a t */
        else if (decoder->position == LOG_TAG)
            decoder->is_partial |= *bytes == 'P';
        return 1;
    }

    const char *newline = memchr(bytes, '\n', length);
    size_t used = newline ? (size_t)(newline - bytes) + 1 : length;
    decoder->emit(decoder->context, decoder->is_stdout, bytes,
                  used - (newline && decoder->is_partial));
    if (newline) {
        decoder->position = LOG_TIME;
        decoder->is_partial = false;
    }
    return used;
}

void stream_decode(struct stream_decoder *decoder, const char *bytes, size_t length)
{
    for (size_t used; length; bytes += used, length -= used) {
        if (decoder->format == STREAM_DOCKER)
            used = step_docker(decoder, bytes, length);
        else if (decoder->format == STREAM_CRI_LOG)
            used = step_cri_log(decoder, bytes, length);
        else
            decoder->emit(decoder->context, decoder->format == STREAM_STDOUT, bytes, used = length);
    }
}
