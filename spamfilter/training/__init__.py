"""From labelled mail to a model; and measuring one."""
