# Fails unless the shared LIBRARY exports each function that HEADER declares, and nothing else.
execute_process(COMMAND ${NM} --dynamic --defined-only --extern-only --format=just-symbols ${LIBRARY}
                OUTPUT_VARIABLE listing COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "[^\n]+" exported "${listing}")

file(READ ${HEADER} header)
string(REGEX MATCHALL "offramp_[a-z0-9_]+\\(" declared "${header}")
list(TRANSFORM declared REPLACE "\\(" "")

list(SORT exported)
list(SORT declared)
if(NOT declared OR NOT exported STREQUAL declared)
  message(FATAL_ERROR "The library exports\n${exported}\nand the header declares\n${declared}")
endif()
