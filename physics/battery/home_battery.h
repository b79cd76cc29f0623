#pragma once

#include "odeon/physics/battery/battery.h"

namespace odeon {

class HomeBattery : public Battery {};

}  // namespace odeon
