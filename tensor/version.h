// Tandem's version, for a program that builds with several:
//
//   #if TANDEM_VERSION_MAJOR > 0 || TANDEM_VERSION_MINOR >= 2
#pragma once

#define TANDEM_VERSION_MAJOR 0
#define TANDEM_VERSION_MINOR 2
#define TANDEM_VERSION_PATCH 0
#define TANDEM_VERSION "0.2.0"
