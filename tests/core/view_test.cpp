#include "graph/view.h"
