#include "command_line.h"

#include <fmt/core.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <cmath>
#include <cstdio>

#include "commands.h"
#include "offramp/session.h"
#include "parse.h"
#include "print.h"
#include "shapes.h"

namespace offramp::cli {
namespace {

/// Many model cards give the mean and deviation for values in 0..255, and those are all well above this.
constexpr float kLargestLikelyChannelValue = 10;

/// A check of a flag's value, whose message says what was found and what was expected.
CLI::Validator expecting(const std::string& expected, bool (*accepts)(const std::string&)) {
  const auto check = [=](const std::string& value) {
    return accepts(value) ? std::string() : fmt::format("found \"{}\"; expected {}", value, expected);
  };
  return {check, ""};
}

CLI::Option* add_count(CLI::App& command, const std::string& flag, auto& count, const std::string& help) {
  const auto positive = [](const std::string& text) { return parse_number<int>(text).value_or(0) > 0; };
  const auto keep = [&count](const std::string& text) { count = parse_number<int>(text).value_or(0); };
  return command.add_option_function<std::string>(flag, keep, help)
      ->type_name("N")
      ->check(expecting("a whole number above zero", positive));
}

CLI::Option* add_amount(CLI::App& command, const std::string& flag, double& amount, const std::string& help) {
  const auto positive = [](const std::string& text) {
    return std::isnormal(std::max(parse_number<double>(text).value_or(0), 0.0));
  };
  const auto keep = [&amount](const std::string& text) { amount = parse_number<double>(text).value_or(0); };
  return command.add_option_function<std::string>(flag, keep, help)->check(expecting("a number above zero", positive));
}

void add_channel_values(CLI::App& command, const std::string& flag, std::vector<float>& values, bool positive,
                        const std::string& help) {
  const auto keep = [&values, flag, positive](const std::string& text) {
    values = parse_numbers<float>(text, ',').value_or(std::vector<float>());
    const auto fits = [=](float value) { return std::isfinite(value) && (!positive || value > 0); };
    if ((values.size() != 1 && values.size() != 3) || !std::all_of(values.begin(), values.end(), fits)) {
      throw CLI::ValidationError(flag, fmt::format("found \"{}\"; expected one or three numbers{}, such as 0.5,0.5,0.5",
                                                   text, positive ? " above zero" : ""));
    }
    if (*std::max_element(values.begin(), values.end()) > kLargestLikelyChannelValue) {
      complain(fmt::format("warning: {} applies to values in 0..1; if {} is for 0..255, divide it by 255", flag, text));
    }
  };
  command.add_option_function<std::string>(flag, keep, help)->type_name("R,G,B");
}

void add_shape_flag(CLI::App& command, Options& options, const std::string& names, const std::string& help) {
  const auto is_shape = [](const std::string& text) { return shape_in(text).has_value(); };
  command.add_option("--shape", options.shapes, help)
      ->type_name(names + "1x3x224x224")
      ->allow_extra_args(false)
      ->check(expecting("a shape such as image=1x3x224x224", is_shape));
}

void add_run_flags(CLI::App& command, Options& options) {
  command
      .add_option("--entry", options.entry, "Which entry of an .ofr file, or TFLite signature; by default, the first")
      ->type_name("NAME");
  command
      .add_option("-i,--input", options.inputs, "A .npy or .npz file, or a picture; without a name, for the next input")
      ->type_name("[NAME=]FILE");
  add_shape_flag(command, options, "[NAME=]", "The shape of an input with dynamic dimensions");
  add_channel_values(command, "--mean", options.normalisation.mean, false,
                     "Subtracted from a picture's values, which are in 0..1");
  add_channel_values(command, "--std", options.normalisation.deviation, true, "Divides a picture's values after that");
  add_amount(command, "--timeout", options.timeout, "Fail if one run takes longer")->type_name("SECONDS");
}

CLI::Option* add_delegate_flag(CLI::App& command, Options& options, const std::string& help) {
  return command.add_option("-d,--delegate", options.delegates, help)->type_name("NAME[:KEY=VALUE,...]");
}

void add_placement_flag(CLI::App& command, Options& options) {
  const auto is_rule = [](const std::string& text) { return text == "greedy" || text == "measured"; };
  const auto keep = [&options](const std::string& text) {
    options.placement = text == "measured" ? PlacementRule::measured : PlacementRule::greedy;
  };
  command
      .add_option_function<std::string>("--placement", keep,
                                        "A delegate gets all that it takes, or only what runs fastest there")
      ->type_name("greedy|measured")
      ->check(expecting("greedy or measured", is_rule));
}

void add_verify_flags(CLI::App& command, Options& options) {
  CLI::Option* on = command.add_flag_callback(
      "--verify", [&options] { options.verify = true; },
      "Check regions against the CPU on their first run, and move the wrong nodes");
  CLI::Option* tolerance =
      add_amount(command, "--tolerance", options.tolerance, "Verify, and allow this relative error")
          ->type_name("ERROR");
  CLI::Option* every = add_count(command, "--verify-every", options.verify_every, "Verify, and again on every Nth run");
  command
      .add_flag_callback(
          "--no-verify", [&options] { options.verify = false; }, "Do not verify, even with -d auto")
      ->excludes(on, tolerance, every);
}

/// 0, unless `text` is such as "512M".
int64_t bytes_in(std::string text) {
  try {
    CLI::AsSizeValue(false)(text);
    return parse_number<int64_t>(text).value_or(0);
  } catch (const CLI::ValidationError&) {
    return 0;
  }
}

void add_memory_flag(CLI::App& command, Options& options) {
  const auto is_size = [](const std::string& text) { return bytes_in(text) > 0; };
  const auto keep = [&options](const std::string& text) { options.memory_limit = bytes_in(text); };
  command
      .add_option_function<std::string>("--memory-limit", keep, "Fail if more memory is needed; bytes, or such as 512M")
      ->type_name("SIZE")
      ->check(expecting("a whole size above zero, such as 1500M or 2G", is_size));
}

void add_session_flags(CLI::App& command, Options& options) {
  add_delegate_flag(command, options, "A delegate, a plug-in's path or auto; in order of preference")
      ->allow_extra_args(options.model_comes_first);
  command.add_flag("--no-fallback", options.no_fallback, "Fail if the CPU would do more than move or convert data");
  add_placement_flag(command, options);
  add_verify_flags(command, options);
  command.add_flag("--isolate", options.isolate, "Run the drivers in a child process");
  add_amount(command, "--driver-timeout", options.driver_timeout, "With --isolate, a longer call to a driver is a hang")
      ->type_name("SECONDS");
  command
      .add_option("--cache-dir", options.cache_dir, "Keep compiled regions, measurements and verdicts in this folder")
      ->type_name("DIR");
  add_count(command, "--threads", options.threads, "How many threads; by default, one for each core");
  add_memory_flag(command, options);
  const auto is_pair = [](const std::string& text) { return text.find('=') != std::string::npos; };
  command.add_option("--state", options.state, "Feed an output back to an input between runs, starting from zeros")
      ->type_name("OUTPUT=INPUT")
      ->allow_extra_args(false)
      ->check(expecting("an output and an input, such as next=previous", is_pair));
  command.add_flag("--json", options.json, "Print JSON");
}

CLI::App& add_command(CLI::App& app, Options& options, const std::string& name, void (*action)(const Options&),
                      const std::string& help) {
  CLI::App& command = *app.add_subcommand(name, help);
  command.add_option("MODEL", options.model, "An ONNX, TFLite or .ofr file")->required()->type_name("");
  add_session_flags(command, options);
  command.callback([&options, action] { action(options); });
  return command;
}

void add_compile_command(CLI::App& app, Options& options) {
  CLI::App& command = *app.add_subcommand("compile", "Write an .ofr file, which opens at once");
  command.add_option("MODEL", options.models, "ONNX, TFLite or .ofr files; each of several is an entry")
      ->required()
      ->type_name("[ENTRY=]FILE");
  command.add_option("-o,--output", options.output_file, "The file to write")->required()->type_name("FILE.ofr");
  command
      .add_option("--target", options.target, "Pack the weights for this instruction set; by default, this machine's")
      ->type_name("ISA");
  add_shape_flag(command, options, "[[ENTRY:]NAME=]", "Fix an input's shape, in one entry or in each that has it");
  add_session_flags(command, options);
  command.callback([&options] { compile_models(options); });
}

void add_commands(CLI::App& app, Options& options) {
  CLI::App& running = add_command(app, options, "run", run, "Run a model on pictures, or .npy or .npz files");
  add_run_flags(running, options);
  running.add_option("-o,--output", options.output_folder, "Write each output to DIR/NAME.npy")->type_name("DIR");
  add_count(running, "--top", options.top, "Print the N classes that score highest; with --labels, 5 by default");
  running.add_option("--labels", options.labels, "The classes' names, one a line")->type_name("FILE");

  CLI::App& benching = add_command(app, options, "bench", bench, "Time a model; inputs not given are made up");
  add_run_flags(benching, options);
  add_count(benching, "--runs", options.runs, "How many timed runs; by default, two seconds' worth");

  CLI::App& inspecting = add_command(app, options, "inspect", inspect, "List a model's inputs, outputs and steps");
  inspecting.add_flag("--graph", options.graph, "Print the optimised program");
  inspecting.add_flag("--check", options.check, "Verify the checksum of an .ofr file's weights");

  CLI::App& explaining = add_command(app, options, "explain", explain, "Say where each step runs, and why");
  add_run_flags(explaining, options);

  CLI::App& profiling = add_command(app, options, "profile", profile, "Time each step; inputs not given are made up");
  add_run_flags(profiling, options);
  add_count(profiling, "--runs", options.runs, "Report the fastest of N runs; 5 by default");
  profiling.add_option("--trace", options.trace_file, "Write a timeline that Perfetto opens")->type_name("FILE.json");
  profiling.add_option("--html", options.html_file, "Write a page with the graph, its times and its memory")
      ->type_name("FILE.html");

  CLI::App& comparing = add_command(app, options, "diff", compare_with_cpu, "Compare each delegated step with the CPU");
  comparing.get_option("--delegate")->required();
  add_run_flags(comparing, options);
  comparing
      .add_option("-o,--output", options.output_folder, "Write the first bad node as a small model, with its data")
      ->type_name("DIR");

  add_compile_command(app, options);

  CLI::App& listing = *app.add_subcommand("devices", "List the devices that delegates find, or test them");
  add_delegate_flag(listing, options, "A delegate or a plug-in's path; by default, every built-in one");
  listing.add_flag("--test", options.test, "Run the op suite on each, against the CPU");
  listing.add_flag("--json", options.json, "Print JSON");
  listing.callback([&options] { list_or_test_devices(options); });
}

}  // namespace

bool run_command_line(int count, char** arguments, Options& options) {
  options.model_comes_first = count > 2 && arguments[2][0] != '-';
  CLI::App app("Offramp runs trained neural networks on this device.", "offramp");
  app.set_version_flag("--version", fmt::format("offramp {}", version()));
  app.require_subcommand(0, 1);
  add_commands(app, options);
  try {
    app.parse(count, arguments);
    if (!app.get_subcommands().empty()) return true;
    std::fputs(app.help().c_str(), stderr);
    return false;
  } catch (const CLI::Success& help_or_version) {
    app.exit(help_or_version);
    return true;
  } catch (const CLI::ParseError& error) {
    complain(fmt::format("{}\nRun with --help for the usage.", error.what()));
    return false;
  }
}

}  // namespace offramp::cli
