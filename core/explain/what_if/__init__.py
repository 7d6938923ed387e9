"""What if the storm or its environment were otherwise?"""
