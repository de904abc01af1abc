/*
 * The protocol between rtprobe and the helper programs that it runs in containers: the payload,
 * the workloads and netpeer. tools/rtprobe/driver/helper.h is rtprobe's side, and helper.h in this
 * directory is the programs' side.
 *
 * A request is one byte on the program's stdin. A reply is one line on its stdout: a byte for the
 * kind of reply, then text, then a newline. A reply has at most PIPE_BUF bytes, so that the replies
 * of two processes never mix. A program ignores unknown requests. The programs are installed with
 * rtprobe and never talk to another release, so the protocol has no version.
 */
#pragma once

/* Only workloads take requests. A workload answers each one at once with REPLY_CLOCK. */
enum request {
    REQUEST_RUN = 'r',  /* make one measured run, and then send REPLY_END */
    REQUEST_LOAD = 'l', /* repeat the work unmeasured until stdin ends or the container is killed */
    REQUEST_CLOCK = 'c', /* only send REPLY_CLOCK */
};

/* Each comment says what the reply means, and what text it carries. */
enum reply_kind {
    /*
     * The program has set itself up. The netpeer client adds its own address as the server saw it.
     * The payload adds its CPU affinity, as one hexadecimal digit for each four CPUs with the
     * lowest first, and then "!" if it is not in rtprobe's root filesystem.
     */
    REPLY_READY = '+',
    REPLY_CLOCK = '@',      /* the program's CLOCK_MONOTONIC, in ns */
    REPLY_FILESYSTEM = '/', /* statfs()'s type of the working directory, in hexadecimal */
    REPLY_FACT = '=',       /* a detail of how the work is done, as "KEY VALUE" */
    REPLY_OUTPUT = '>',     /* one line that a measured run printed */
    REPLY_END = '.',        /* a run is over; netpeer adds how its command ended: "exited with 0" */
    REPLY_ERROR = '!',      /* the program gives up; the text is the reason */
    REPLY_DIED = '~', /* a workload's child has ended; the text is its wait status in decimal */
};
