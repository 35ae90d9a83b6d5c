#include "engine/quantize/quantize.h"

#include "engine/detect/runner.h"
#include "engine/quantize/judge.h"
#include "engine/quantize/pictures.h"
#include "engine/quantize/qdq.h"
#include "engine/quantize/search.h"

namespace spotter::quantize {
namespace {

// With fewer, agreement would be luck, and the ranges would not have seen what matters.
constexpr size_t kLeastObjects = 10;
constexpr size_t kQuickPictures = 6;
// With less of the work in int8, the conversions eat the gain.
constexpr double kLeastShare = 0.25;

absl::Status GatherPictures(const Options& options, const Detector& original, Judge& judge) {
  SPOTTER_ASSIGN_OR_RETURN(const auto files, ListFiles(options.images));
  size_t skipped = 0;
  std::string example;
  for (const std::filesystem::path& file : files) {
    if (judge.references().size() == options.max_images) break;
    const absl::Status added = judge.AddPicture(file, original);
    if (!added.ok() && skipped++ == 0) example = absl::StrCat(file.string(), ": ", added.message());
  }
  if (skipped > 0) options.log(absl::StrCat("files skipped: ", skipped, ", such as ", example));
  if (judge.references().empty()) return Invalid(options.images.string(), " holds no picture");
  return absl::OkStatus();
}

absl::Status CheckEnoughObjects(const Judge& judge) {
  size_t objects = 0;
  for (const Judge::Reference& reference : judge.references()) {
    objects += reference.sighting.objects().size();
  }
  if (objects >= kLeastObjects) return absl::OkStatus();
  return absl::FailedPreconditionError(
      absl::StrCat("the model finds only ", objects, " objects in ", judge.references().size(),
                   " pictures, and it takes ", kLeastObjects,
                   " to judge the result; give it more pictures of what it detects"));
}

absl::Status CheckEnoughWork(const FloatModel& model) {
  int64_t macs = 0;
  for (const Layer& layer : model.layers) macs += layer.macs;
  if (macs > kLeastShare * model.macs) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(
      "int8 would not pay: under ", Percent(kLeastShare), " of the work is in dense convolutions"));
}

}  // namespace

absl::StatusOr<Quantized> Quantize(const DetectorOptions& model, const Options& options,
                                   cpu::ThreadPool* pool) {
  SPOTTER_ASSIGN_OR_RETURN(auto original, Detector::Load(model));
  SPOTTER_ASSIGN_OR_RETURN(const std::vector<HostTensor> blank, BlankInputs(*original));
  const absl::StatusOr<FloatModel> source = ReadFloatModel(model.model, blank, model.isa);
  SPOTTER_RETURN_IF_ERROR(Within(model.model.string(), source.status()));
  SPOTTER_RETURN_IF_ERROR(CheckEnoughWork(*source));

  options.log("running the float model on the pictures");
  Judge judge(model, pool);
  SPOTTER_RETURN_IF_ERROR(GatherPictures(options, *original, judge));
  SPOTTER_RETURN_IF_ERROR(CheckEnoughObjects(judge));
  const std::vector<Judge::Reference>& all = judge.references();

  // Only half, so that the comparison also has pictures that the ranges were not fitted to.
  const size_t half = (all.size() + 1) / 2;
  options.log(absl::StrCat("calibrating on ", half, " of ", all.size(), " pictures"));
  const auto inputs = [&](size_t index) -> absl::StatusOr<std::vector<HostTensor>> {
    SPOTTER_ASSIGN_OR_RETURN(const PictureFile file, PictureFile::Read(all[index].file));
    return original->InputsFor(file.picture());
  };
  SPOTTER_ASSIGN_OR_RETURN(const Runner runner, Runner::For(original->network()));
  const Samples samples = {half, blank, inputs, runner.rows_axis()};
  cpu::Context context(pool);
  SPOTTER_ASSIGN_OR_RETURN(const Calibration calibration,
                           Calibrate(*source, samples, model.isa, context));
  original.reset();

  const auto write = [&](const Layers& int8) { return WriteQdq(source->proto, int8, calibration); };
  const std::vector<Judge::Reference> few = judge.Richest(kQuickPictures);
  const Search search = {
      .least_agreement = options.min_agreement,
      .least_macs = static_cast<int64_t>(kLeastShare * source->macs),
      .try_fully = [&](const Layers& int8) { return judge.Compare(write(int8), all); },
      .try_quickly = [&](const Layers& int8) { return judge.Compare(write(int8), few); },
      .log = options.log};
  SPOTTER_ASSIGN_OR_RETURN(const Search::Choice choice, search.Choose(source->layers));

  Quantized quantized = {.file = write(choice.int8),
                         .int8_layers = std::ssize(choice.int8),
                         .int8_share = static_cast<double>(MacsOf(choice.int8)) / source->macs,
                         .pictures = std::ssize(all),
                         .agreement = choice.agreement};
  for (const Layer* layer : choice.sensitive) quantized.sensitive.push_back(layer->name);
  return quantized;
}

}  // namespace spotter::quantize
