#include "runtime/translate.h"

#include "import/import.h"
#include "passes/optimise.h"

namespace offramp {

Model translate(const SharedBytes& bytes, const std::filesystem::path& path, const InputSizes& sizes) {
  Model model = import_model(bytes, path, passes::cpu_folder(), sizes);
  for (Model::Entry& entry : model.entries) passes::optimise(entry.graph);
  return model;
}

}  // namespace offramp
