/* Finds the ports that engines other than Docker have published. */
#pragma once

#include "check/inspection.h"

/* Adds them to each container's `ports`, in the form of Docker's record. */
void port_records_read(struct inspection *inspection);
