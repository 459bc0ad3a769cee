#include "runtime/translate.h"

#include "base/ration.h"
#include "import/import.h"
#include "passes/optimise.h"

namespace offramp {

Model translate(const SharedBytes& bytes, const std::filesystem::path& path, const InputSizes& sizes) {
  Ration::earn(bytes.view.size());
  Model model = import_model(bytes, path, passes::fold_within_ration, sizes);
  for (Model::Entry& entry : model.entries) passes::optimise(entry.graph);
  return model;
}

}  // namespace offramp
