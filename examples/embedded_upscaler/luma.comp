#version 460
#extension GL_GOOGLE_include_directive : require
#include "frame.glsl"

// The network sees only brightness.
void main() {
  ivec2 place = ivec2(gl_GlobalInvocationID.xy);
  if (all(lessThan(place, size))) luma.at[place.y * size.x + place.x] = dot(source_at(place).rgb, kLumaWeights);
}
