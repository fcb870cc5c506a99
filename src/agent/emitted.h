// What has become of an event.
#pragma once

enum emitted { RECORDED, REJECTED, LOST, UNDECIDED };
