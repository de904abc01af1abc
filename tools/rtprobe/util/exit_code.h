/* The exit codes of every command. */
#pragma once

enum exit_code {
    EXIT_CLEAN = 0,
    EXIT_FINDING = 1,
    EXIT_USAGE = 2,
    EXIT_UNKNOWN = 3,
};
