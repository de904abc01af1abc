// delay functions MILLISECONDS VERB PROGRAM [ARGUMENT]...
//
// The same as `delay functions` in delay.c, to show that explain names the functions of a stripped
// Go program.
package main

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"
	_ "unsafe" // for go:linkname
)

// Between these calls the goroutine is not preempted, and so has its thread to itself.
//
//go:linkname procPin runtime.procPin
func procPin() int

//go:linkname procUnpin runtime.procUnpin
func procUnpin()

//go:noinline
func spinLong(duration time.Duration) {
	for begin := time.Now(); time.Since(begin) < duration; {
	}
}

//go:noinline
func spinShort(duration time.Duration) {
	for begin := time.Now(); time.Since(begin) < duration/2; {
	}
}

// explain follows threads. If this goroutine were preempted, it could swap threads with main.
//
//go:noinline
func spinUnawaited(duration time.Duration) {
	procPin()
	defer procUnpin()
	for begin := time.Now(); time.Since(begin) < 2*duration; {
	}
}

func run(milliseconds, verb string, argv []string) error {
	duration, err := time.ParseDuration(milliseconds + "ms")
	if err != nil {
		return err
	}
	for _, word := range argv[1:] {
		if word == verb {
			runtime.GOMAXPROCS(2)
			go spinUnawaited(duration)
			spinLong(duration)
			spinShort(duration)
			time.Sleep(duration)
			break
		}
	}
	path, err := exec.LookPath(argv[0])
	if err != nil {
		return err
	}
	return syscall.Exec(path, argv, os.Environ())
}

func main() {
	if len(os.Args) < 5 || os.Args[1] != "functions" {
		fmt.Fprintln(os.Stderr, "usage: delay functions MILLISECONDS VERB PROGRAM [ARGUMENT]...")
		os.Exit(2)
	}
	fmt.Fprintln(os.Stderr, run(os.Args[2], os.Args[3], os.Args[4:]))
	os.Exit(127)
}
