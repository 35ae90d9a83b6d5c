#include "engine/detect/recognition.h"

#include <algorithm>
#include <limits>

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>

#include "engine/detect/family.h"
#include "engine/detect/soundness.h"

namespace spotter {
namespace {

// Runs the network on blank canvases.
class Probe {
 public:
  Probe(const Runner& runner, const Description& description)
      : runner_(runner), description_(description) {}

  // The signature lasts until the next call.
  absl::StatusOr<Signature> At(Extent canvas) {
    if (canvas != canvas_) {
      // This level is on the scale of any pre-processing, as grey or as black.
      std::fill_n(memory_.Canvas(canvas), 3 * canvas.height * canvas.width,
                  runner_.takes_bytes() ? 128.0f : 0.5f);
      canvas_ = canvas;
      outputs_ = runner_.Run(canvas, context_, memory_);
    }
    if (!outputs_.ok()) return outputs_.status();
    return Signature{runner_.graph(), description_, canvas, *outputs_};
  }

  bool Decodes(const Head& head, Extent canvas) {
    std::vector<Detection> none;
    return At(canvas).ok() && head.Decode({*outputs_, canvas, cpu::BestIsa(), context_},
                                          std::numeric_limits<float>::infinity(), none)
                                  .ok();
  }

  // The file's size, and where that is open the description's, or else `usual`.
  Extent SizeOr(Extent usual) const {
    Extent size = runner_.declared_size();
    for (const auto axis : {&Extent::height, &Extent::width}) {
      if (size.*axis == kFreeExtent) size.*axis = description_.size.value_or(usual).*axis;
    }
    return size;
  }

  absl::StatusOr<Signature> AtSizeOr(Extent usual) {
    const Extent size = SizeOr(usual);
    absl::StatusOr<Signature> model = At(size);
    if (model.ok() || size == runner_.declared_size()) return model;
    const std::string place =
        absl::StrCat("the model does not run at ", size.width, "x", size.height);
    if (description_.size) return description_.Error("size", place, ": ", model.status().message());
    return Within(place + " (--config can give another size)", model.status());
  }

 private:
  const Runner& runner_;
  const Description& description_;
  cpu::Context context_;
  Runner::Memory memory_;
  Extent canvas_ = {0, 0};
  absl::StatusOr<std::span<const Output>> outputs_;
};

std::string JoinNames(const std::vector<Family>& families, absl::string_view separator) {
  return absl::StrJoin(families, separator, [](std::string* out, const Family& family) {
    absl::StrAppend(out, family.name);
  });
}

absl::StatusOr<Family> FamilyNamed(const std::string& name, const std::string& place) {
  const std::vector<Family> families = AllFamilies();
  const auto found = std::ranges::find(families, absl::AsciiStrToLower(name), &Family::name);
  if (found != families.end()) return *found;
  return Invalid(place, ": unknown family ", Quoted(name), "; there are ",
                 JoinNames(families, ", "));
}

absl::StatusOr<Head> MatchSoundly(const Family& family, const Signature& model) {
  SPOTTER_ASSIGN_OR_RETURN(Head head, family.match(model));
  SPOTTER_RETURN_IF_ERROR(CheckSound(model, head));
  return head;
}

std::string Objection(const Family& family, const absl::Status& failure) {
  return absl::StrCat("read as ", family.name, ", ", failure.message());
}

absl::StatusOr<Family> Identify(Probe& probe) {
  // An open size is tried small, which is quick, and then as most exports bake it in.
  constexpr Extent kSmall = {320, 320};
  SPOTTER_ASSIGN_OR_RETURN(
      const Signature model,
      probe.AtSizeOr(probe.At(probe.SizeOr(kSmall)).ok() ? kSmall : Extent{640, 640}));
  std::vector<Family> fitting;
  std::vector<std::string> objections;
  absl::Status damage;
  for (const Family& family : AllFamilies()) {
    const absl::Status status = MatchSoundly(family, model).status();
    if (absl::IsDataLoss(status)) damage = status;
    if (status.ok()) fitting.push_back(family);
    if (!status.ok() && !absl::IsNotFound(status)) objections.push_back(Objection(family, status));
  }
  if (fitting.size() == 1) return fitting[0];
  if (!fitting.empty()) {
    return Invalid("the model fits the families ", JoinNames(fitting, " and "),
                   "; choose one with --family");
  }
  SPOTTER_RETURN_IF_ERROR(damage);
  if (!objections.empty()) {
    return Unsupported("the model fits no family (--family): ",
                       absl::StrJoin(objections, "; and "));
  }
  return Unsupported("the model fits no family, with its outputs ", model.ListOutputs(),
                     "; name one with --family, or describe the model with --config");
}

absl::Status CheckSettingsApply(const Description& description, const Family& family) {
  for (const char* key : {"strides", "anchors", "variances", "cell_centre", "boxes", "distances"}) {
    if (description.places.contains(key) && !std::ranges::contains(family.settings, key))
      return description.Error(key, "the head of ", family.name, " has no such setting");
  }
  return absl::OkStatus();
}

absl::StatusOr<Head> MatchHead(const Family& family, const Signature& model) {
  absl::StatusOr<Head> head = MatchSoundly(family, model);
  if (head.ok() || absl::IsDataLoss(head.status())) return head;
  if (!absl::IsNotFound(head.status())) return Invalid(Objection(family, head.status()));
  return Invalid("the model is not ", family.name, ": its outputs are ", model.ListOutputs(),
                 ", but should be ", head.status().message());
}

absl::StatusOr<Normalization> NormalizationFor(const Runner& runner, const Description& description,
                                               Normalization usual) {
  if (description.bgr.value_or(usual.bgr) != usual.bgr) usual = WithChannelsSwapped(usual);
  if (runner.takes_bytes()) {
    for (const char* key : {"mean", "scale"}) {
      if (description.places.contains(key))
        return description.Error(key, "the model takes bytes, and scales them itself");
    }
    usual = {.bgr = usual.bgr, .pad = usual.pad};
  }
  return Normalization{usual.bgr, description.mean.value_or(usual.mean),
                       description.scale.value_or(usual.scale),
                       description.padding.value_or(usual.pad)};
}

// Exports often declare a free size and still bake one into the graph, or need a multiple of their
// largest stride. The thinnest canvases show both.
int64_t TrimMultiple(Probe& probe, const Head& head, Extent size) {
  for (const int64_t multiple : {32, 64, 128}) {
    if (multiple < std::min(size.height, size.width) &&
        probe.Decodes(head, {multiple, size.width}) && probe.Decodes(head, {size.height, multiple}))
      return multiple;
  }
  return 0;
}

// Fractions would be of the size that the file fixes, whatever the canvas.
bool LocatesInPixels(const Head& head, Extent size) {
  return std::ranges::all_of(head.branches, [&](const Branch& branch) {
    const auto unit_on = [&](Extent canvas) {
      const Anchor anchor = branch.locate.anchor({.stride = 1}, canvas);
      return std::pair(anchor.x, anchor.x_unit);
    };
    return unit_on(size) == unit_on({2 * size.height, 2 * size.width});
  });
}

bool MayTrim(const Runner& runner, const Head& head, const Preprocessing& input) {
  if (input.fit == Fit::kStretched) return false;
  if (runner.declared_size() == Extent{kFreeExtent, kFreeExtent}) return true;
  // A picture that is not padded is stretched over an input of a fixed size.
  return input.fit != Fit::kUnpadded && runner.allows_trimming() &&
         LocatesInPixels(head, input.size);
}

absl::Status ChooseLabels(const Description& description, const Family& family, Recognized& model) {
  const int64_t classes = model.head.classes;
  if (description.labels) {
    model.labels = *description.labels;
    model.labels_source = "from " + description.places.at("labels");
    if (std::ssize(model.labels) == classes) return absl::OkStatus();
    return description.Error("labels", "there are ", model.labels.size(),
                             " labels, but the model has ", classes, " classes");
  }
  model.labels = family.usual_labels(classes);
  model.labels_source = absl::StrCat("assumed to be the usual ones of ", family.name);
  if (model.labels.empty()) {
    model.labels = NumberedLabels(classes);
    model.labels_source = "numbered; --labels can name them";
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Recognized> Recognize(const Runner& runner, const Description& description) {
  Probe probe(runner, description);
  if (description.size && probe.SizeOr({}) != *description.size) {
    return description.Error("size", "the model fixes its input at ", probe.SizeOr({}).width, "x",
                             probe.SizeOr({}).height);
  }
  // Each of `family` and `head` stands in for the other.
  const auto named = [&](const char* key, const std::optional<std::string>& name) {
    return FamilyNamed(*name, description.places.at(key));
  };
  SPOTTER_ASSIGN_OR_RETURN(const Family family, description.family
                                                    ? named("family", description.family)
                                                : description.head ? named("head", description.head)
                                                                   : Identify(probe));
  SPOTTER_ASSIGN_OR_RETURN(const Family reader,
                           description.head ? named("head", description.head) : family);
  SPOTTER_RETURN_IF_ERROR(CheckSettingsApply(description, reader));

  Recognized model = {.family = std::string(family.name)};
  SPOTTER_ASSIGN_OR_RETURN(const Signature signature, probe.AtSizeOr(family.preprocessing.size));
  SPOTTER_ASSIGN_OR_RETURN(model.head, MatchHead(reader, signature));
  model.reason = absl::StrCat(signature.is_named() ? "as named" : "told from the graph", ", with ",
                              model.head.reading);
  SPOTTER_RETURN_IF_ERROR(ChooseLabels(description, family, model));
  model.thresholds = description.thresholds.Over(
      reader.needs_no_nms ? Thresholds{.max_overlap_iou = 1} : Thresholds());

  Preprocessing& input = model.preprocessing;
  input = {.fit = description.fit.value_or(family.preprocessing.fit), .size = signature.canvas};
  SPOTTER_ASSIGN_OR_RETURN(
      input.normalization,
      NormalizationFor(runner, description, family.preprocessing.normalization));
  if (MayTrim(runner, model.head, input))
    input.trim_multiple = TrimMultiple(probe, model.head, input.size);
  return model;
}

}  // namespace spotter
