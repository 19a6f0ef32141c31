// The matcher, for rows of embeddings at a time.
#include <pybind11/stl.h>

#include "bindings/arrays.h"
#include "pipeline/embed/matcher.h"

namespace es::bindings {
namespace {

// Calls `work` with each row's number and values.
template <class Work>
void each_row(const Matcher& matcher, const Dense<float>& rows, Work&& work) {
  require(rows.ndim() == 2 && size_t(rows.shape(1)) == matcher.length(),
          "the embeddings have the wrong shape");
  without_gil([&, count = size_t(rows.shape(0)), values = rows.data()] {
    for (size_t i = 0; i < count; ++i) work(i, values + i * matcher.length());
  });
}

py::array are_usable(const Matcher& matcher, const Dense<float>& rows) {
  std::vector<char> usable;
  each_row(matcher, rows,
           [&](size_t, const float* row) { usable.push_back(matcher.is_usable(row)); });
  return to_array<bool>(usable.data(), {rows.shape(0)});
}

void check_usable(const Matcher& matcher, const Dense<float>& rows) {
  each_row(matcher, rows, [&](size_t, const float* row) { matcher.check_usable(row); });
}

void add(Matcher& matcher, const std::vector<int64_t>& people, const Dense<float>& rows) {
  require(py::ssize_t(people.size()) == rows.shape(0), "each embedding needs a person");
  each_row(matcher, rows, [&](size_t i, const float* row) { matcher.add(people[i], row, 1); });
}

// People, scores, thresholds and verdicts, with a row of `columns` for each probe.
template <class Compare>
py::tuple compared(const Matcher& matcher, const Dense<float>& probes, size_t columns,
                   Compare&& compare) {
  const std::vector<py::ssize_t> shape{probes.shape(0), py::ssize_t(columns)};
  py::array_t<int64_t> people(shape);
  py::array_t<double> scores(shape), thresholds(shape);
  py::array_t<bool> accepted(shape);
  each_row(matcher, probes,
           [&, person = people.mutable_data(), score = scores.mutable_data(),
            threshold = thresholds.mutable_data(),
            verdict = accepted.mutable_data()](size_t, const float* row) mutable {
             for (const Match& match : compare(matcher.prepare(row))) {
               *person++ = match.person;
               *score++ = match.score;
               *threshold++ = match.threshold;
               *verdict++ = match.accepted();
             }
           });
  return py::make_tuple(people, scores, thresholds, accepted);
}

py::tuple verify(const Matcher& matcher, const std::vector<int64_t>& people,
                 const Dense<float>& probes) {
  return compared(matcher, probes, people.size(), [&](const Matcher::Probe& probe) {
    std::vector<Match> matches;
    for (const int64_t person : people) matches.push_back(matcher.verify(person, probe));
    return matches;
  });
}

py::tuple identify(const Matcher& matcher, const Dense<float>& probes, size_t most) {
  return compared(matcher, probes, std::min(most, matcher.size()),
                  [&](const Matcher::Probe& probe) { return matcher.identify(probe, most); });
}

}  // namespace

void bind_matching(py::module_& module) {
  module.attr("FALSE_MATCH_RATE") = kDefaultFalseMatchRate;
  py::class_<MatchSpec, std::shared_ptr<MatchSpec>>(module, "MatchSpec")
      .def(py::init<int, FalseMatchCurve, std::string_view>());
  py::class_<Matcher>(module, "Matcher")
      .def(py::init([](std::shared_ptr<MatchSpec> spec, double rate, std::optional<double> fixed) {
        return Matcher(std::move(spec), {rate, fixed});
      }))
      .def("__len__", &Matcher::size)
      .def("are_usable", &are_usable)
      .def("check_usable", &check_usable)
      .def("add", &add)
      .def("remove", &Matcher::remove)
      .def("verify", &verify)
      .def("identify", &identify);
}

}  // namespace es::bindings
