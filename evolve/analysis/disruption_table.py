"""The env arguments of the eleven disruptions (Balaam 2006, section 8.2.12).

LM multiplies the left motor's gain, RSO rotates the sensors by hundredths of π, SS spreads them
over tenths of π, and SI mirrors them. A test checks that the built-in studies use these values.
"""

from typing import Any

DISRUPTIONS: dict[str, dict[str, Any]] = {
    "LM2": {"left_motor_gain": 2},
    "LM3": {"left_motor_gain": 3},
    "LM4": {"left_motor_gain": 4},
    "RSO15": {"sensor_rotation": 0.471239},
    "RSO25": {"sensor_rotation": 0.785398},
    "RSO35": {"sensor_rotation": 1.099557},
    "SS03": {"sensor_spread": 0.942477},
    "SS04": {"sensor_spread": 1.256637},
    "SS09": {"sensor_spread": 2.827433},
    "SS10": {"sensor_spread": 3.141592},
    "SI": {"invert_sensors": True},
}
ROTATION_TIMING = {"rotation_time": [300, 600], "duration": 1200, "score_from": 900}
PHOTOTAXIS_DISRUPTIONS = {
    name: env_args | ROTATION_TIMING if "sensor_rotation" in env_args else env_args
    for name, env_args in DISRUPTIONS.items()
}
"""In Phototaxis the sensors rotate during the episode, and only the time afterwards is scored."""
