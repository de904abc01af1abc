/* The sandbox.* rules, for a container that has a kernel of its own. */
#pragma once

#include "check/inspection.h"

/*
 * The host cannot see inside such a container. But it can see how well the hypervisor or user-space
 * kernel is confined, which is all that holds a program that has broken out of the guest.
 */
void sandbox_check(const struct inspection *inspection, struct inspected *inspected);
