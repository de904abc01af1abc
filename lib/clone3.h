/* Calls clone3() so that the child runs a function on a new stack. libc has no wrapper for this. */
#pragma once

#include <linux/sched.h>
#include <sys/syscall.h>

/*
 * The child calls `function(argument)` on `args->stack`. The function must not return. Returns the
 * child's PID, or a negative errno.
 */
static inline long clone3_call(struct clone_args *args, void (*function)(void *), void *argument)
{
#if defined(__x86_64__)
    long result;
    register void (*callee)(void *) __asm__("r12") = function;
    register void *first __asm__("r13") = argument;

    __asm__ volatile("syscall\n"
                     "test %%rax, %%rax\n"
                     "jnz 1f\n"
                     "xor %%ebp, %%ebp\n"
                     "mov %%r13, %%rdi\n"
                     "call *%%r12\n"
                     "hlt\n"
                     "1:"
                     : "=a"(result)
                     : "0"((long)SYS_clone3), "D"(args), "S"(sizeof(*args)), "r"(callee), "r"(first)
                     : "rcx", "r11", "cc", "memory");
    return result;
#elif defined(__aarch64__)
    register long result __asm__("x0") = (long)args;
    register long size __asm__("x1") = sizeof(*args);
    register void (*callee)(void *) __asm__("x2") = function;
    register void *first __asm__("x3") = argument;
    register long number __asm__("x8") = SYS_clone3;

    __asm__ volatile("svc #0\n"
                     "cbnz x0, 1f\n"
                     "mov x29, xzr\n"
                     "mov x0, x3\n"
                     "blr x2\n"
                     "brk #0\n"
                     "1:"
                     : "+r"(result)
                     : "r"(size), "r"(callee), "r"(first), "r"(number)
                     : "cc", "memory");
    return result;
#else
#error "libnsinspect supports x86-64 and arm64"
#endif
}
