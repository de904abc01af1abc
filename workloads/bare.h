/* The entry point and the system call wrapper for a program that has no libc. */
#pragma once

#include <sys/syscall.h>

/* The program defines this function, which must not return. `stack` holds argc and then argv. */
__attribute__((used)) void bare_main(const long *stack);

#if defined(__x86_64__)
__asm__(".text\n.globl _start\n_start: mov %rsp, %rdi\ncall bare_main\n");

static inline long system_call(long number, long first, long second, long third)
{
    register long fourth __asm__("r10") = 0;

    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(first), "S"(second), "d"(third), "r"(fourth)
                     : "rcx", "r11", "memory");
    return number;
}
#elif defined(__aarch64__)
__asm__(".text\n.globl _start\n_start: mov x0, sp\nbl bare_main\n");

static inline long system_call(long number, long first, long second, long third)
{
    register long x8 __asm__("x8") = number;
    register long x0 __asm__("x0") = first;
    register long x1 __asm__("x1") = second;
    register long x2 __asm__("x2") = third;
    register long x3 __asm__("x3") = 0;

    __asm__ volatile("svc #0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3) : "memory");
    return x0;
}
#else
#error "rtprobe supports x86-64 and arm64"
#endif
