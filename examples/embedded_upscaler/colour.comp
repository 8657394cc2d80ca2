#version 460
#extension GL_GOOGLE_include_directive : require
#include "frame.glsl"

// Enlarges the colours bilinearly, and gives them the network's brightness.
void main() {
  ivec2 place = ivec2(gl_GlobalInvocationID.xy);
  if (any(greaterThanEqual(place, size * scale))) return;
  vec2 point = (vec2(place) + 0.5) / scale - 0.5;
  ivec2 corner = ivec2(floor(point));
  vec2 share = point - corner;
  vec4 colour = mix(mix(source_at(corner), source_at(corner + ivec2(1, 0)), share.x),
                    mix(source_at(corner + ivec2(0, 1)), source_at(corner + ivec2(1, 1)), share.x), share.y);
  int index = place.y * size.x * scale + place.x;
  colour.rgb += large_luma.at[index] - dot(colour.rgb, kLumaWeights);
  result.at[index] = packUnorm4x8(colour);
}
