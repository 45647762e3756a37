# @package player
# You, in a browser. To keep several people's results apart, copy this file and change player_name.
identity: {display_name: Human, organisation: "", is_os_model: false, url: null}

capabilities:
  player_name: human
  player_type: human
