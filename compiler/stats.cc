#include "compiler/stats.h"

#include <ostream>

namespace tandem {

std::ostream& operator<<(std::ostream& out, const CompileStats& stats) {
  return out << "calls: " << stats.calls
             << ", compilations: " << stats.compilations
             << ", recorded ops: " << stats.recorded_ops
             << ", kernel launches: " << stats.kernel_launches
             << ", graph breaks: " << stats.graph_breaks;
}

}  // namespace tandem
