// Runs the scenarios under GoogleTest. A back end's test needs only to call
// check_scenario for each name, in both modes, with its own device.
#pragma once

#include <string>
#include <vector>

#include "tandem.h"
#include "tests/scenarios/wrapper.h"

namespace tandem::test {

std::vector<std::string> scenario_names();

// Fails the current test unless the scenario reports what it should and, if
// compiled, records its ops with no graph break.
void check_scenario(const std::string& name, Mode mode, Device device);

}  // namespace tandem::test
