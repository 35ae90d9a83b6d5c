#include "clients/cli/coco/metrics.h"

#include <algorithm>
#include <array>
#include <map>

namespace spotter::cli::coco {
namespace {

// Overlaps from 0.50 to 0.95, and recalls from 0 to 1.
constexpr int kOverlaps = 10;
constexpr int kRecalls = 101;
constexpr size_t kMostResults = 100;  // Per picture and category.

// With NumPy's rounding, which decides when an overlap is exactly on a threshold.
constexpr double OverlapThreshold(int index) {
  return index * ((0.95 - 0.5) / (kOverlaps - 1)) + 0.5;
}

struct AreaRange {
  double low, high;

  bool Holds(double area) const { return area >= low && area <= high; }
};
constexpr AreaRange kAreas[] = {{0, 1e10}, {0, 32 * 32}, {32 * 32, 96 * 96}, {96 * 96, 1e10}};
enum Size { kAll, kSmall, kMedium, kLarge };

struct Definition {
  const char* key;
  const char* title;
  bool recall = false;
  Size size = kAll;
  size_t most_results = kMostResults;
  int first_overlap = 0;
  int overlaps = kOverlaps;
};
constexpr Definition kDefinitions[] = {
    {"ap", "AP"},
    {.key = "ap50", .title = "AP at IoU 0.50", .overlaps = 1},
    {.key = "ap75", .title = "AP at IoU 0.75", .first_overlap = 5, .overlaps = 1},
    {.key = "ap_small", .title = "AP, small", .size = kSmall},
    {.key = "ap_medium", .title = "AP, medium", .size = kMedium},
    {.key = "ap_large", .title = "AP, large", .size = kLarge},
    {.key = "ar1", .title = "AR with 1 box", .recall = true, .most_results = 1},
    {.key = "ar10", .title = "AR with 10 boxes", .recall = true, .most_results = 10},
    {.key = "ar100", .title = "AR with 100 boxes", .recall = true},
    {.key = "ar_small", .title = "AR, small", .recall = true, .size = kSmall},
    {.key = "ar_medium", .title = "AR, medium", .recall = true, .size = kMedium},
    {.key = "ar_large", .title = "AR, large", .recall = true, .size = kLarge}};

// One category on one picture.
struct Scene {
  std::vector<const Annotation*> objects;
  std::vector<const Result*> results;  // Strongest first.
};
using Scenes = std::map<size_t, Scene>;  // By picture.

enum class Verdict : uint8_t { kHit, kMiss, kIgnored };

struct JudgedResult {
  double score;
  size_t rank;  // In its scene.
  std::array<Verdict, kOverlaps> verdicts;
};

// One category in one range of areas.
struct Tally {
  int64_t objects = 0;
  std::vector<JudgedResult> results;  // Strongest first.
};

// Any part of a crowd may be found, so there the union is only the result.
double Overlap(const Box& found, const Annotation& object) {
  const Box& box = object.box;
  const double width =
      std::min(found.x + found.width, box.x + box.width) - std::max(found.x, box.x);
  const double height =
      std::min(found.y + found.height, box.y + box.height) - std::max(found.y, box.y);
  if (width <= 0 || height <= 0) return 0;
  const double shared = width * height;
  const double area = found.width * found.height;
  return shared / (object.crowd ? area : area + box.width * box.height - shared);
}

// Each result in turn takes the free object that it overlaps most. Crowds and objects of other
// sizes are its second choice, and then it counts neither way.
void Judge(const Scene& scene, AreaRange range, Tally& tally) {
  std::vector<const Annotation*> objects = scene.objects;
  const auto ignored = std::ranges::stable_partition(objects, [&](const Annotation* object) {
    return !object->crowd && range.Holds(object->area);
  });
  const size_t counted = objects.size() - ignored.size();
  tally.objects += counted;

  std::vector<std::array<bool, kOverlaps>> taken(objects.size());
  std::vector<double> overlaps(objects.size());
  for (size_t rank = 0; rank < scene.results.size(); ++rank) {
    const Result& result = *scene.results[rank];
    for (size_t i = 0; i < objects.size(); ++i) overlaps[i] = Overlap(result.box, *objects[i]);
    JudgedResult judged = {result.score, rank, {}};
    for (int level = 0; level < kOverlaps; ++level) {
      std::optional<size_t> match;
      double best = OverlapThreshold(level);
      for (size_t i = 0; i < objects.size() && !(match && i == counted); ++i) {
        if (taken[i][level] || overlaps[i] < best) continue;
        best = overlaps[i];
        match = i;
      }
      if (match) {
        taken[*match][level] = !objects[*match]->crowd;
        judged.verdicts[level] = *match < counted ? Verdict::kHit : Verdict::kIgnored;
      } else {
        const bool in_range = range.Holds(result.box.width * result.box.height);
        judged.verdicts[level] = in_range ? Verdict::kMiss : Verdict::kIgnored;
      }
    }
    tally.results.push_back(judged);
  }
}

Tally TallyOf(const Scenes& scenes, AreaRange range) {
  Tally tally;
  for (const auto& [image, scene] : scenes) Judge(scene, range, tally);
  std::ranges::stable_sort(tally.results, std::greater(), &JudgedResult::score);
  return tally;
}

// The precision after each hit.
std::vector<double> Precisions(const Tally& tally, int level, size_t most_results) {
  std::vector<double> precisions;
  double tries = 0;
  for (const JudgedResult& result : tally.results) {
    if (result.rank >= most_results || result.verdicts[level] == Verdict::kIgnored) continue;
    ++tries;
    if (result.verdicts[level] == Verdict::kHit) {
      precisions.push_back(static_cast<double>(precisions.size() + 1) / tries);
    }
  }
  return precisions;
}

// The mean, over evenly spaced recalls, of the best precision at that recall or more.
double AveragePrecision(const std::vector<double>& precisions, int64_t objects) {
  double sum = 0;
  double best = 0;
  size_t hits = precisions.size();
  for (int step = kRecalls - 1; step >= 0; --step) {
    for (; hits > 0 && static_cast<double>(hits) / objects >= step * 0.01; --hits) {
      best = std::max(best, precisions[hits - 1]);
    }
    sum += best;
  }
  return sum / kRecalls;
}

Percent Measure(const Definition& definition, const Tally& tally) {
  if (tally.objects == 0) return std::nullopt;
  double sum = 0;
  for (int i = 0; i < definition.overlaps; ++i) {
    const std::vector<double> precisions =
        Precisions(tally, definition.first_overlap + i, definition.most_results);
    sum += definition.recall ? static_cast<double>(precisions.size()) / tally.objects
                             : AveragePrecision(precisions, tally.objects);
  }
  return 100 * sum / definition.overlaps;
}

Percent Mean(const std::vector<Percent>& values) {
  double sum = 0;
  int count = 0;
  for (const Percent& value : values) {
    sum += value.value_or(0);
    count += value ? 1 : 0;
  }
  return count > 0 ? Percent(sum / count) : std::nullopt;
}

std::vector<Scenes> ScenesByCategory(const Dataset& dataset, std::span<const Result> results) {
  std::vector<Scenes> categories(dataset.categories.size());
  for (const Annotation& object : dataset.annotations) {
    categories[object.category][object.image].objects.push_back(&object);
  }
  for (const Result& result : results) {
    categories[result.category][result.image].results.push_back(&result);
  }
  for (Scenes& scenes : categories) {
    for (auto& [image, scene] : scenes) {
      std::ranges::stable_sort(scene.results, std::greater(), &Result::score);
      scene.results.resize(std::min(scene.results.size(), kMostResults));
    }
  }
  return categories;
}

}  // namespace

Metrics Evaluate(const Dataset& dataset, std::span<const Result> results) {
  std::array<std::vector<Percent>, std::size(kDefinitions)> by_category;
  for (const Scenes& scenes : ScenesByCategory(dataset, results)) {
    std::vector<Tally> tallies;
    for (const AreaRange& range : kAreas) tallies.push_back(TallyOf(scenes, range));
    for (size_t i = 0; i < by_category.size(); ++i) {
      by_category[i].push_back(Measure(kDefinitions[i], tallies[kDefinitions[i].size]));
    }
  }
  Metrics metrics = {.category_ap = by_category[0]};
  for (size_t i = 0; i < by_category.size(); ++i) {
    metrics.summary.push_back({kDefinitions[i].key, kDefinitions[i].title, Mean(by_category[i])});
  }
  return metrics;
}

}  // namespace spotter::cli::coco
