#pragma once

#include "odeon/apps/commands.h"

/// The command's part in a job that mpirun or srun started.
namespace odeon::processes {

/// Fills in the team, if there is such a job. Throws InputError if this build cannot join it.
void join(command::Options& options);

/// Waits for the others, or with a failure, ends them all.
void leave(int status);

}  // namespace odeon::processes
